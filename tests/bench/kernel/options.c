#include "options.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "variant.h"

/* From one padded matrix to just under the element form's limit for one launch. */
#define MIN_MIB 4
#define MAX_MIB 8000

/* A set of names that the user can choose from. */
struct choice {
	const char *option;
	const char *(*name)(size_t index);
	size_t count;
};

static const char *size_label(size_t index)
{
	return workload_at(index)->name;
}

static const char *variant_label(size_t index)
{
	return variants[index].name;
}

static const char *memory_label(size_t index)
{
	return memory_name((enum memory_kind)index);
}

static const struct choice size_choice = {"sizes", size_label, WORKLOAD_COUNT};
static const struct choice variant_choice = {"variants", variant_label, VARIANT_COUNT};
static const struct choice memory_choice = {"memory", memory_label, MEMORY_COUNT};

static void print_choice(const struct choice *choice)
{
	printf("  --%-13s ", choice->option);
	for (size_t i = 0; i < choice->count; i++)
		printf("%s%c", choice->name(i), i + 1 < choice->count ? ',' : '\n');
}

void options_print_help(void)
{
	printf("Usage: kernel-bench [OPTION]...\n"
	       "Times the daemon's kernel against other ways to transform an array of structs.\n"
	       "Run it from the repository's root. These three take any part of their lists:\n\n");
	print_choice(&size_choice);
	print_choice(&variant_choice);
	print_choice(&memory_choice);
	printf("\n"
	       "  --resident-mib N  data each way in GPU memory (1024); five times that is "
	       "allocated\n"
	       "  --pinned-mib N    data each way in host memory (128)\n"
	       "  --device N        which GPU (0)\n"
	       "  --time-limit N    after N seconds, report what there is\n"
	       "  --json FILE       write the results there too\n");
}

static int parse_choice(const struct choice *choice, char *list, unsigned *mask,
			struct error *error)
{
	*mask = 0;
	for (char *word; (word = strsep(&list, ",")) != NULL;) {
		size_t i = 0;
		while (i < choice->count && strcmp(word, choice->name(i)) != 0)
			i++;
		if (i == choice->count)
			return error_set(error, EINVAL, "--%s has no '%s'", choice->option, word);
		*mask |= 1u << i;
	}
	return 0;
}

static int parse_number(const char *text, long least, long most, unsigned *number,
			struct error *error)
{
	char *end;
	long value = strtol(text, &end, 10);
	if (end == text || *end != '\0' || value < least || value > most)
		return error_set(error, EINVAL, "'%s' is not a number from %ld to %ld", text, least,
				 most);
	*number = (unsigned)value;
	return 0;
}

static void select_variants(struct result results[VARIANT_COUNT], const struct workload *workload,
			    unsigned mask)
{
	for (int kind = 0; kind < VARIANT_COUNT; kind++) {
		if (!(mask >> kind & 1))
			continue;
		const char *obstacle = variant_obstacle(kind, workload);
		results[kind].outcome = obstacle != NULL ? OUTCOME_IMPOSSIBLE : OUTCOME_PENDING;
		if (obstacle != NULL)
			snprintf(results[kind].reason, sizeof(results[kind].reason), "%s",
				 obstacle);
	}
}

int options_parse(int argc, char **argv, struct options *options, struct bench_plan *plan,
		  struct error *error)
{
	static const struct option known[] = {
		{"sizes", required_argument, NULL, 's'},
		{"variants", required_argument, NULL, 'v'},
		{"memory", required_argument, NULL, 'm'},
		{"resident-mib", required_argument, NULL, 'r'},
		{"pinned-mib", required_argument, NULL, 'p'},
		{"device", required_argument, NULL, 'd'},
		{"time-limit", required_argument, NULL, 't'},
		{"json", required_argument, NULL, 'j'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	unsigned size_mask = ~0u, variant_mask = ~0u, memory_mask = ~0u, device = 0;
	unsigned mib[MEMORY_COUNT] = {[MEMORY_RESIDENT] = 1024, [MEMORY_PINNED] = 128};
	*options = (struct options){0};

	opterr = 0;
	for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
		int status = 0;
		switch (option) {
		case 's':
			status = parse_choice(&size_choice, optarg, &size_mask, error);
			break;
		case 'v':
			status = parse_choice(&variant_choice, optarg, &variant_mask, error);
			break;
		case 'm':
			status = parse_choice(&memory_choice, optarg, &memory_mask, error);
			break;
		case 'r':
			status = parse_number(optarg, MIN_MIB, MAX_MIB, &mib[MEMORY_RESIDENT],
					      error);
			break;
		case 'p':
			status = parse_number(optarg, MIN_MIB, MAX_MIB, &mib[MEMORY_PINNED], error);
			break;
		case 'd':
			status = parse_number(optarg, 0, INT_MAX, &device, error);
			break;
		case 't':
			status = parse_number(optarg, 1, INT_MAX, &options->time_limit_s, error);
			break;
		case 'j':
			options->json = optarg;
			break;
		case 'h':
			options->help = true;
			break;
		default:
			return error_set(error, EINVAL, "%s is unknown or lacks its value",
					 argv[optind - 1]);
		}
		if (status < 0)
			return status;
	}
	if (optind < argc)
		return error_set(error, EINVAL, "'%s' is not an option", argv[optind]);

	plan->device = (int)device;
	for (int memory = 0; memory < MEMORY_COUNT; memory++) {
		if (!(memory_mask >> memory & 1))
			continue;
		plan->bytes[memory] = mib[memory] * MIB;
		for (size_t i = 0; i < WORKLOAD_COUNT; i++)
			if (size_mask >> i & 1)
				select_variants(plan->results[i][memory], workload_at(i),
						variant_mask);
	}
	return 0;
}
