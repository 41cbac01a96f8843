executable(
  'producer',
  'producer.c',
  '../sockets/generator/workload.c',
  include_directories: include_directories('../sockets'),
  link_with: bench_sockets,
  dependencies: [proto, libm],
)
