cli_sources = files(
  'ask.c',
  'bench.c',
  'check.c',
  'cli.c',
  'describe.c',
  'file_options.c',
  'help.c',
  'init.c',
  'keygen.c',
  'progress.c',
  'reload.c',
  'run.c',
  'sample.c',
  'serve.c',
  'status.c',
)
cli_deps = [record_files, measure]
