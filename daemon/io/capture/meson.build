capture_deps = [flow, needs['libpcap']]
captures = declare_dependency(
  link_with: static_library(
    'capture',
    files('capture.c', 'fragments.c', 'packet.c'),
    dependencies: capture_deps,
  ),
  dependencies: capture_deps,
)
