test(
  'base',
  executable(
    'base_test',
    files(
      'cores_test.c',
      'outputs_test.c',
      'settings_file_test.c',
      'state_path_test.c',
      'table_test.c',
      'text_test.c',
      'value_test.c',
      '../transform/fixture.c',
    ),
    dependencies: [transform, criterion],
  ),
  suite: 'unit',
  timeout: 300,
)
