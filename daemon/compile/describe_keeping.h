/* What a step keeps, as describe shows it. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "compile/step.h"

/* A paragraph, with each length as the settings spell it. */
void describe_keeping(const struct step *step, const struct step_settings *settings, FILE *out);

/* Members for the step's object, but for the layout of its State. */
json_t *describe_keeping_json(const struct step *step);
