test(
  'file',
  executable('file_test', 'spread_read_test.c', dependencies: [record_files, criterion]),
  suite: 'unit',
)
