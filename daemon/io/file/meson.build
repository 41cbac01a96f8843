files_deps = [flow, cc.find_library('csv', has_headers: 'csv.h')]
record_files = declare_dependency(
  link_with: static_library(
    'files',
    files(
      'csv_cell.c',
      'csv_decoder.c',
      'csv_row.c',
      'file_input.c',
      'file_output.c',
      'format.c',
      'leaves.c',
      'lines.c',
      'match.c',
      'npy_decoder.c',
      'npy_header.c',
      'npy_plan.c',
      'npy_shape.c',
      'reader.c',
      'recorder.c',
      'rotation.c',
      'sink.c',
      'source.c',
      'spread_read.c',
    ),
    dependencies: files_deps,
  ),
  dependencies: files_deps,
)
