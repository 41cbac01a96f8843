base_deps = [
  threads, libm, libuv, jansson, cc.find_library('rt'),
  needs['magic'],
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
      'number_chars.cc',
      'socket_path.c',
      'table.c',
      'text.c',
    ),
    include_directories: includes,
    dependencies: base_deps,
    override_options: ['cpp_std=c++17'],
  ),
  include_directories: includes,
  dependencies: base_deps,
)
