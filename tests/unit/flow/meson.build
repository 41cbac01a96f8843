test(
  'flow',
  executable(
    'flow_test',
    files('flow_test.c', 'transports.c', '../transform/fixture.c'),
    dependencies: [flow, criterion],
  ),
  suite: 'unit',
  timeout: 300,
)
