cli_sources = files(
  'ask.c',
  'bench.c',
  'check.c',
  'cli.c',
  'describe.c',
  'help.c',
  'keygen.c',
  'reload.c',
  'sample.c',
  'serve.c',
  'status.c',
)
cli_deps = [measure]
