subdir('capture')
subdir('file')

io_sources = files('broker.c', 'io.c')
subdir('cluster')
subdir('nats')
subdir('udp')
subdir('zmq')
io_deps = [flow, record_files, checkpoint, libzmq, libnats, needs['zlib']]
io = declare_dependency(
  link_with: static_library('io', io_sources, dependencies: io_deps),
  dependencies: io_deps,
)
