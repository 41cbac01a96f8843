subdir('capture')
subdir('file')

io_sources = files('io.c')
subdir('udp')
subdir('zmq')
io_deps = [flow, record_files, libzmq]
io = declare_dependency(
  link_with: static_library('io', io_sources, dependencies: io_deps),
  dependencies: io_deps,
)
