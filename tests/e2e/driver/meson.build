executable(
  'driver',
  files('client.c', 'main.c', 'streams.c'),
  dependencies: [libstructpipe, jansson],
)
