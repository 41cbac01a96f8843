proto_includes = include_directories('..')
proto = declare_dependency(
  link_with: static_library('proto', 'fingerprint.c', 'tracker.c', 'wire.c', include_directories: proto_includes),
  include_directories: proto_includes,
)
