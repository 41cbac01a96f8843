/* The results, for people and for the chart. */
#pragma once

#include "base/error.h"
#include "plan.h"

/* Prints the tables, and returns how many selected measurements have no figure that should. */
unsigned report_print(const struct bench_plan *plan);

int report_write_json(const struct bench_plan *plan, const char *path, struct error *error);
