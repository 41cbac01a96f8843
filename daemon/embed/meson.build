# Nothing of ours but embed.h's functions may be seen, or a user's own could be taken for it.
embedded_engine = shared_module(
  'structpipe-engine',
  files('embed.c', 'summary.c', 'whole_stream.c'),
  dependencies: flow,
  gnu_symbol_visibility: 'hidden',
  link_args: '-Wl,--exclude-libs,ALL',
  install: is_wheel,
  install_dir: package_dir,
)
