# Nothing listed here is compiled by the build: the daemon compiles it around each transform.
embedded_names = [
  'cpu/library.h',
  'cpu/loop.h',
  'cpu/prelude.h',
  'device/kernel.cuh',
  'device/launch.h',
  'device/tile.cuh',
  'gpu/adapter.cuh',
  'gpu/prelude.cuh',
  'libc/byte_order.h',
  'libc/functions.h',
  'libc/standard.h',
  'libc/system_types.h',
  'transforms/affine.c',
  'transforms/clip.c',
  'transforms/gather.c',
  'transforms/kepler.c',
  'transforms/kinematics.c',
  'transforms/matrix.h',
  'transforms/mirror.h',
  'transforms/mirror_pad.c',
  'transforms/mirror_unpad.c',
  'transforms/wave.c',
]

embedded = custom_target(
  'embedded',
  output: 'embedded.c',
  command: [
    executable('embed', 'embed.c', native: true),
    '@OUTPUT@',
    meson.current_source_dir(),
    embedded_names,
  ],
  depend_files: embedded_names,
)
