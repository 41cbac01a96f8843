test(
  'proto',
  executable(
    'proto_test',
    files(
      'fit_test.c',
      'library_test.c',
      'tracker_test.c',
      'vectors_test.c',
      '../transform/fixture.c',
    ),
    include_directories: include_directories('../../../proto'),
    dependencies: [io, proto, transform, criterion],
  ),
  env: {'STRUCTPIPE_VECTORS': meson.project_source_root() / 'proto/vectors.json'},
  suite: 'unit',
  timeout: 300,
)
