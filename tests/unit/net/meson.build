test(
  'net',
  executable(
    'net_test',
    files('peers_test.c'),
    dependencies: [net, criterion],
  ),
  suite: 'unit',
  timeout: 300,
)
