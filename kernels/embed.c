/* A build tool: embed OUTPUT FOLDER NAME... writes the table that embedded.h declares. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void fail(const char *path)
{
	perror(path);
	exit(EXIT_FAILURE);
}

static void write_text(FILE *out, int index, const char *path)
{
	FILE *in = fopen(path, "rb");
	if (in == NULL)
		fail(path);
	fprintf(out, "static const char text_%d[] = \"", index);
	for (int byte; (byte = getc(in)) != EOF;)
		fprintf(out, byte == '\n' ? "\\%03o\"\n\"" : "\\%03o", byte);
	fputs("\";\n", out);
	if (ferror(in))
		fail(path);
	fclose(in);
}

int main(int argc, char **argv)
{
	if (argc < 4) {
		fputs("usage: embed OUTPUT FOLDER NAME...\n", stderr);
		return EXIT_FAILURE;
	}
	FILE *out = fopen(argv[1], "w");
	if (out == NULL)
		fail(argv[1]);
	if (chdir(argv[2]) != 0)
		fail(argv[2]);

	fputs("#include \"kernels/embedded.h\"\n", out);
	for (int i = 3; i < argc; i++)
		write_text(out, i, argv[i]);
	fputs("const struct embedded_file embedded_files[] = {\n", out);
	for (int i = 3; i < argc; i++)
		fprintf(out, "{\"%s\", text_%d},\n", argv[i], i);
	fputs("{0},\n};\n", out);
	if (ferror(out) || fclose(out) != 0)
		fail(argv[1]);
	return EXIT_SUCCESS;
}
