#include "compile/gpu/ptx_values.h"

#include <search.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define ALL_KNOWN 63

/* The lowest known bits of a value are those of bits, whose others are zero. */
struct low {
	int known;
	uint64_t bits;
};

/* A register has this until a statement that sets it has been followed. */
#define UNREACHED ((struct low){.known = -1})
#define UNKNOWN ((struct low){0})

static struct low low_of(uint64_t bits, int known)
{
	known = MIN(MAX(known, 0), ALL_KNOWN);
	return (struct low){known, bits & ((UINT64_C(1) << known) - 1)};
}

static int zeros_of(struct low value)
{
	return __builtin_ctzll(value.bits | UINT64_C(1) << value.known);
}

static struct low either(struct low a, struct low b)
{
	return low_of(a.bits, zeros_of(low_of(a.bits ^ b.bits, MIN(a.known, b.known))));
}

static struct low sum(struct low a, struct low b)
{
	return low_of(a.bits + b.bits, MIN(a.known, b.known));
}

static struct low product(struct low a, struct low b)
{
	return low_of(a.bits * b.bits, MIN(a.known + zeros_of(b), b.known + zeros_of(a)));
}

struct value {
	char *name;
	struct low low;
};

static int compare_values(const void *left, const void *right)
{
	return strcmp(((const struct value *)left)->name, ((const struct value *)right)->name);
}

static void free_value(void *value)
{
	free(((struct value *)value)->name);
	free(value);
}

static struct value *find_value(void *const *tree, const char *name)
{
	struct value **node = tfind(&(struct value){.name = (char *)name}, tree, compare_values);
	return node != NULL ? *node : NULL;
}

/* Returns the earlier one of that name, if there is one. */
static struct value *add_value(void **tree, const char *name, size_t length, struct low low)
{
	struct value *value = memory_alloc(1, sizeof(*value));
	*value = (struct value){memory_printf("%.*s", (int)length, name), low};
	struct value **node = tsearch(value, tree, compare_values);
	REQUIRE(node != NULL);
	if (*node != value)
		free_value(value);
	return *node;
}

void ptx_values_init(struct ptx_values *values, const char *text)
{
	*values = (struct ptx_values){0};
	/* As in ".align 16 .b8 name[64]". */
	for (char *at = (char *)text; (at = strstr(at, ".align ")) != NULL;) {
		int zeros = zeros_of(low_of(strtoull(at + 7, &at, 10), ALL_KNOWN));
		at += strspn(at, " \t");
		at += strcspn(at, " \t\n");
		at += strspn(at, " \t");
		add_value(&values->variables, at, strcspn(at, " [;,\n"), low_of(0, zeros));
	}
}

void ptx_values_finish(struct ptx_values *values)
{
	tdestroy(values->variables, free_value);
	tdestroy(values->registers, free_value);
}

static struct low read_operand(const struct ptx_values *values, const char *operand)
{
	char *end;
	uint64_t number = strtoull(operand, &end, 0);
	if (end != operand && *end == '\0')
		return low_of(number, ALL_KNOWN);
	const struct value *value = find_value(&values->registers, operand);
	if (value == NULL)
		value = find_value(&values->variables, operand);
	return value != NULL ? value->low : UNKNOWN;
}

/* The bits of the narrowest type in an opcode; 0 unless it does plain integer arithmetic. */
static int width_of(const char *opcode)
{
	static const char *const others[] = {".f", ".bf", ".sat", ".hi", ".pred", "x2"};
	for (size_t i = 0; i < ARRAY_LENGTH(others); i++)
		if (strstr(opcode, others[i]) != NULL)
			return 0;
	int width = ALL_KNOWN;
	for (char *at = (char *)opcode; (at = strpbrk(at, "123456789")) != NULL;) {
		int bits = (int)strtol(at, &at, 10);
		width = MIN(width, bits);
	}
	return width;
}

static struct low compute(const struct ptx_statement *statement, struct low a, struct low b,
			  struct low c)
{
	int common = MIN(a.known, b.known);
	char *end;
	long shift = strtol(statement->operands[2], &end, 0);
	bool is_fixed = *end == '\0' && shift >= 0 && shift < ALL_KNOWN;
	if (ptx_is(statement, "mov") || ptx_is(statement, "cvt"))
		return a;
	if (ptx_is(statement,
		   "cvta")) /* It adds the start of a window, which is far more aligned. */
		return low_of(a.bits, MIN(a.known, 8));
	if (ptx_is(statement, "neg"))
		return low_of(-a.bits, a.known);
	if (ptx_is(statement, "not"))
		return low_of(~a.bits, a.known);
	if (ptx_is(statement, "add"))
		return sum(a, b);
	if (ptx_is(statement, "sub"))
		return low_of(a.bits - b.bits, common);
	if (ptx_is(statement, "or"))
		return low_of(a.bits | b.bits, common);
	if (ptx_is(statement, "xor"))
		return low_of(a.bits ^ b.bits, common);
	if (ptx_is(statement, "and"))
		return low_of(a.bits & b.bits, MAX(common, MAX(zeros_of(a), zeros_of(b))));
	if (ptx_is(statement, "selp") || ptx_is(statement, "min") || ptx_is(statement, "max"))
		return either(a, b);
	if (ptx_is(statement, "mul"))
		return product(a, b);
	if (ptx_is(statement, "mad"))
		return sum(product(a, b), c);
	if (ptx_is(statement, "shl"))
		return is_fixed ? low_of(a.bits << shift, a.known + (int)shift)
				: low_of(0, zeros_of(a));
	if (ptx_is(statement, "shr") && is_fixed)
		return low_of(a.bits >> shift, a.known - (int)shift);
	return UNKNOWN;
}

static struct low follow(const struct ptx_values *values, const struct ptx_statement *statement,
			 bool in_kernel)
{
	/* The host aligns each array as far as the size of its records allows, so that only the
	 * distance from its start matters. */
	if (in_kernel && strncmp(statement->opcode, "ld.param", 8) == 0)
		return strstr(statement->opcode, "64") != NULL ? low_of(0, 8) : UNKNOWN;
	int width = width_of(statement->opcode);
	if (width == 0)
		return UNKNOWN;
	struct low operands[PTX_MAX_OPERANDS];
	for (size_t i = 1; i < PTX_MAX_OPERANDS; i++) {
		struct low operand = read_operand(values, statement->operands[i]);
		if (operand.known < 0)
			return UNREACHED;
		operands[i] = low_of(operand.bits, MIN(operand.known, width));
	}
	struct low result = compute(statement, operands[1], operands[2], operands[3]);
	bool is_wide = strstr(statement->opcode, ".wide") != NULL;
	return low_of(result.bits, MIN(result.known, is_wide ? 2 * width : width));
}

/* A first operand is the result, unless it is an address. Nothing is known of a list of results,
 * such as {%r1,%r2}. */
static void add_registers(struct ptx_values *values, const struct ptx_function *function)
{
	for (size_t i = 0; i < function->count; i++) {
		const char *result = function->statements[i].operands[0];
		for (const char *at = result; *result != '[' && (at = strchr(at, '%')) != NULL;
		     at++) {
			struct value *value =
				add_value(&values->registers, at, strcspn(at, ",|}"), UNREACHED);
			if (strpbrk(result, "{|") != NULL)
				value->low = UNKNOWN;
		}
	}
}

/* Statements may run in any order, so a register keeps what all that set it have in common. */
void ptx_values_analyse(struct ptx_values *values, const struct ptx_function *function)
{
	tdestroy(values->registers, free_value);
	values->registers = NULL;
	add_registers(values, function);
	for (bool changed = true; changed;) {
		changed = false;
		for (size_t i = 0; i < function->count; i++) {
			const struct ptx_statement *statement = &function->statements[i];
			struct value *result =
				find_value(&values->registers, statement->operands[0]);
			if (result == NULL)
				continue;
			struct low low = follow(values, statement, function->is_kernel);
			if (low.known < 0)
				continue;
			if (result->low.known >= 0)
				low = either(result->low, low);
			changed |= low.known != result->low.known;
			result->low = low;
		}
	}
}

bool ptx_values_are_aligned(const struct ptx_values *values, const char *operand, long long offset,
			    int size)
{
	struct low base = read_operand(values, operand);
	return base.known >= 0 && zeros_of(sum(base, low_of((uint64_t)offset, ALL_KNOWN))) >=
					  __builtin_ctz((unsigned)size);
}
