test(
  'transform',
  executable(
    'transform_test',
    files(
      'cache_test.c',
      'compare_test.c',
      'cpu_test.c',
      'describe_test.c',
      'fixture.c',
      'gpu_test.c',
      'layout_test.c',
      'npy_test.c',
      'params_test.c',
      'ptx_test.c',
      'source_test.c',
    ),
    dependencies: [transform, criterion],
  ),
  suite: 'unit',
  timeout: 300,
)
