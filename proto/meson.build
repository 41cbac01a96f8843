proto_includes = include_directories('..')
proto = declare_dependency(
  link_with: static_library('proto', 'tracker.c', 'wire.c', include_directories: proto_includes),
  include_directories: proto_includes,
)
