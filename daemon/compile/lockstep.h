/* Finds the steps that cpu/lockstep.h can run: those with a history whose function is one for loop,
 * which makes the same rounds for every record. Any doubt leaves a step to the ordinary calls. */
#pragma once

#include <stdio.h>

#include "compile/step.h"

/* For such a step, defines STRUCTPIPE_LOOP(params), the loop's head, and
 * STRUCTPIPE_ROUND(in, out), its body. source is the preprocessed file. */
void lockstep_write(const char *source, const struct step *step, FILE *out);
