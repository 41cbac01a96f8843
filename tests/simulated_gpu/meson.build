# The daemon, with the host side of the CUDA back end built against this folder. These objects
# define all that the engine's library has for a GPU, so the linker takes none of that from it.
executable(
  'structpipe-simulated',
  files('address_space.c', 'copy.c', 'device.c', 'event.c', 'kernel.c', 'moves.c', 'scenario.c',
    'stream.c', 'table.c'),
  cuda_host_sources,
  objects: structpipe.extract_all_objects(recursive: false),
  dependencies: cli_deps,
  build_by_default: false,
)
