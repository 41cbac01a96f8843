test(
  'service',
  executable(
    'service_test',
    files('landing_test.c', 'streak_test.c'),
    dependencies: [service, criterion],
  ),
  suite: 'unit',
  timeout: 300,
)
