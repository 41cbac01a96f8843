base_deps = [
  threads, libm, libuv, jansson, cc.find_library('rt'),
  cc.find_library('magic', has_headers: 'magic.h'),
]
base = declare_dependency(
  link_with: static_library(
    'base',
    files(
      'content.c',
      'cores.c',
      'error.c',
      'file.c',
      'guard.c',
      'handle.c',
      'json.c',
      'log.c',
      'memory.c',
      'npy.c',
      'npy_value.c',
      'number.c',
      'socket_path.c',
      'table.c',
      'text.c',
    ),
    include_directories: includes,
    dependencies: base_deps,
  ),
  include_directories: includes,
  dependencies: base_deps,
)
