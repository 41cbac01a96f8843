test(
  'zmq',
  executable(
    'zmq_test',
    files('peers_test.c', 'pinned_pool_test.c'),
    dependencies: [io, criterion],
  ),
  suite: 'unit',
  timeout: 300,
)

# A sanitizer is an allocator itself, and allows no other before it.
if get_option('b_sanitize') == 'none'
  preloaded_test = executable('preloaded_test', 'preloaded_test.c', dependencies: [io, criterion])
  foreach allocator : ['libc_malloc_debug.so.0', 'libjemalloc.so.2']
    test(
      'under ' + allocator,
      preloaded_test,
      env: {'LD_PRELOAD': allocator, 'MALLOC_CHECK_': '3'},
      suite: 'unit',
      timeout: 300,
    )
  endforeach
endif
