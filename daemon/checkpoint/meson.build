checkpoint = declare_dependency(
  link_with: static_library(
    'checkpoint',
    files('checkpoint.c', 'decode.c', 'encode.c', 'key.c', 'restore.c', 'restore_store.c',
      'state_file.c'),
    dependencies: engine,
  ),
  dependencies: engine,
)
