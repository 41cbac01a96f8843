proto_includes = include_directories('..')
proto_deps = [libzmq, jansson, threads]
proto_static = static_library(
  'proto',
  files(
    'client/client.c',
    'client/envelope.c',
    'client/link.c',
    'client/region.c',
    'client/sharing.c',
    'client/terms.c',
    'client/work.c',
    'consumer.c',
    'control.c',
    'fingerprint.c',
    'port.c',
    'producer.c',
    'receivers.c',
    'sender.c',
    'support.c',
    'tracker.c',
    'wire.c',
  ),
  include_directories: proto_includes,
  dependencies: proto_deps,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

# For the daemon and the unit tests, which also use the private headers.
proto = declare_dependency(
  link_with: proto_static,
  include_directories: proto_includes,
  dependencies: proto_deps,
)

if is_wheel
  subdir_done()
endif

libstructpipe_shared = shared_library(
  'structpipe',
  objects: proto_static.extract_all_objects(recursive: false),
  dependencies: proto_deps,
  version: '1.0.0',
  install: true,
)
install_headers('structpipe.h')
# The loader does not look under just any prefix, so programs are told where the library is.
import('pkgconfig').generate(
  libstructpipe_shared,
  libraries: get_option('prefix') == '/usr' ? [] : ['-Wl,-rpath,${libdir}'],
  description: 'Producer, consumer and request client for the structpipe daemon',
)

# What a user's program gets.
libstructpipe = declare_dependency(
  link_with: libstructpipe_shared,
  include_directories: include_directories('.'),
)
