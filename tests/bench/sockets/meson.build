# Nothing here uses the daemon's code or headers.
bench_sockets = static_library('bench_sockets', 'sockets.c', dependencies: libzmq)

executable(
  'load',
  files(
    'generator/latency.c',
    'generator/main.c',
    'generator/profile.c',
    'generator/throughput.c',
    'generator/workload.c',
  ),
  link_with: bench_sockets,
  dependencies: [libzmq, libm, threads],
)

executable('relay', 'peers/relay.c', link_with: bench_sockets, dependencies: [libzmq, threads])

if have_cuda
  cuda_loop_object = custom_target(
    'cuda_loop_object',
    input: 'peers/cuda_loop.cu',
    output: 'cuda_loop.o',
    depfile: 'cuda_loop.d',
    command: [
      nvcc, '-O2', '-gencode=arch=compute_90,code=sm_90', '-gencode=arch=compute_75,code=compute_75',
      get_option('werror') ? ['-Werror=all-warnings'] : [],
      # Without these the object would need the C++ runtime.
      '-Xcompiler=-fno-exceptions,-fno-threadsafe-statics',
      '-I', meson.current_source_dir(), '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
    ],
  )
  executable(
    'cuda_loop',
    cuda_loop_object,
    link_with: bench_sockets,
    dependencies: [cudart, libzmq, threads],
  )
endif
