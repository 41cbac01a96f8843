#include "compile/purity.h"

#include <dwarf.h>
#include <errno.h>
#include <gelf.h>
#include <string.h>

static const char *const library_functions[] = {
#define STRUCTPIPE_FUNCTION(result, name, parameters, arguments) #name,
#include "kernels/libc/functions.h"
#undef STRUCTPIPE_FUNCTION
};

static bool has_static_storage(Dwarf_Die *variable)
{
	Dwarf_Attribute attribute;
	Dwarf_Block location;
	if (dwarf_formblock(dwarf_attr(variable, DW_AT_location, &attribute), &location) != 0 ||
	    location.length == 0)
		return false;
	uint8_t first = location.data[0];
	/* The constants are a thread-local variable's offset. */
	return first == DW_OP_addr || first == DW_OP_const4u || first == DW_OP_const8u;
}

static int check_variables(Dwarf_Die *scope, struct error *error)
{
	Dwarf_Die child;
	for (int end = dwarf_child(scope, &child); end == 0;
	     end = dwarf_siblingof(&child, &child)) {
		Dwarf_Die type;
		if (dwarf_tag(&child) == DW_TAG_variable && has_static_storage(&child) &&
		    dwarf_diename(&child) != NULL && debug_info_type(&child, &type) &&
		    !debug_info_is_const(&type)) {
			error_format(
				error,
				"%s is a mutable %s, but records are transformed in parallel and "
				"in no order, so nothing lasts from one to the next. If it never "
				"changes, "
				"make it const (a pointer as in char *const). If it is a setting "
				"or a "
				"table, make it a field of Params, and fill that in defaults",
				dwarf_diename(&child),
				dwarf_tag(scope) == DW_TAG_compile_unit ? "global"
									: "static local");
			debug_info_blame(&child, error);
			return -EINVAL;
		}
		int rc = check_variables(&child, error);
		if (rc < 0)
			return rc;
	}
	return 0;
}

/* Through a built-in, the file reaches a function without declaring it. */
static int check_built_ins(const struct token *token, struct error *error)
{
	static const char names[] =
		"__builtin_fork __builtin_execl __builtin_execle __builtin_execlp "
		"__builtin_execv __builtin_execve __builtin_execvp";
	for (; token->kind != TOKEN_END; token++)
		if (token_in(token, names))
			return token_blame(token,
					   error_set(error, EINVAL, "a transform cannot call %.*s",
						     token->length, token->text),
					   error);
	return 0;
}

static int check_import(const char *name, const struct token *tokens, struct error *error)
{
	for (size_t i = 0; i < ARRAY_LENGTH(library_functions); i++)
		if (strcmp(name, library_functions[i]) == 0)
			return 0;
	/* The last mention is likely a use. A name with none is the compiler's own business. */
	const struct token *use = NULL;
	for (const struct token *token = tokens; token->kind != TOKEN_END; token++)
		if (token_is(token, name))
			use = token;
	if (use == NULL)
		return 0;
	return error_set(
		error, EINVAL,
		"%.*s:%u: %s is declared but not defined, so it does not exist on the GPU; "
		"define it in this file or in a header",
		use->file_length, use->file, use->line, name);
}

static int check_imports(Elf *elf, Elf_Scn *section, const GElf_Shdr *header,
			 const struct token *tokens, struct error *error)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym symbol;
	int rc = 0;
	for (int i = 1; rc == 0 && gelf_getsym(data, i, &symbol) != NULL; i++) {
		const char *name = elf_strptr(elf, header->sh_link, symbol.st_name);
		if (symbol.st_shndx == SHN_UNDEF && name != NULL)
			rc = check_import(name, tokens, error);
	}
	return rc;
}

/* The debug information shows an atomic as its plain type. */
static int check_atomics(const struct token *token, struct error *error)
{
	for (; token->kind != TOKEN_END; token++)
		if (token_is(token, "_Atomic"))
			return error_set(
				error, EINVAL,
				"%.*s:%u: the GPU lacks _Atomic, and a transform shares nothing "
				"that would need it; write the plain type",
				token->file_length, token->file, token->line);
	return 0;
}

int purity_check(struct debug_info *info, const struct token *tokens, struct error *error)
{
	int rc = check_variables(&info->unit, error);
	if (rc == 0)
		rc = check_atomics(tokens, error);
	if (rc == 0)
		rc = check_built_ins(tokens, error);
	for (Elf_Scn *section = NULL;
	     rc == 0 && (section = elf_nextscn(info->elf, section)) != NULL;) {
		GElf_Shdr header;
		if (gelf_getshdr(section, &header) == NULL)
			continue;
		if (header.sh_type == SHT_DYNSYM)
			rc = check_imports(info->elf, section, &header, tokens, error);
		else if (header.sh_type == SHT_INIT_ARRAY || header.sh_type == SHT_FINI_ARRAY)
			rc = error_set(
				error, EINVAL,
				"a transform cannot have a constructor or destructor; prepare "
				"tables in void defaults(Params *p)");
	}
	return rc;
}
