test(
  'engine',
  executable(
    'engine_test',
    files('engine_test.c', 'fft_test.c', 'params_slot_test.c', 'verifier_test.c',
      '../transform/fixture.c'),
    dependencies: [engine, criterion],
  ),
  suite: 'unit',
  timeout: 300,
)
