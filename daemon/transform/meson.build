transform_deps = [base, jansson, dependency('libdw'), dependency('libelf'), cc.find_library('dl')]
transform = declare_dependency(
  link_with: static_library(
    'transform',
    files(
      'cache.c',
      'command.c',
      'compiler.c',
      'cpu.c',
      'debug_info.c',
      'glue.c',
      'gpu.c',
      'headers.c',
      'layout.c',
      'nvrtc.c',
      'purity.c',
      'sha256.c',
      'signature.c',
      'tokens.c',
      'transform.c',
      'translate.c',
    ),
    embedded,
    dependencies: transform_deps + (have_cuda ? [cuda_headers] : []),
  ),
  dependencies: transform_deps,
)
