# These link only with clang; `./dev fuzz` builds them. Each has its seeds in seeds/NAME.
fuzzers = []
foreach name, target : {
  'capture_records': {'uses': record_files, 'format': 'FORMAT_CAPTURE'},
  'checkpoint': {'uses': checkpoint},
  'control': {'uses': service},
  'csv_records': {'uses': record_files, 'format': 'FORMAT_CSV'},
  'frames': {'uses': proto},
  'framing': {'uses': flow},
  'npy_header': {'uses': base},
  'npy_records': {'uses': record_files, 'format': 'FORMAT_NPY'},
  'packets': {'uses': captures},
  'settings': {'uses': settings},
  'tracker': {'uses': proto},
}
  fuzzers += executable(
    name,
    'format' in target ? 'records.c' : name + '.c',
    'fuzz.c',
    c_args: [
      '-DFUZZ_FOLDER="@0@"'.format(meson.current_source_dir()),
      'format' in target ? '-DFUZZ_FORMAT=' + target['format'] : [],
    ],
    dependencies: [base, target['uses']],
    link_args: '-fsanitize=fuzzer',
    build_by_default: false,
  )
endforeach
alias_target('fuzzers', fuzzers)
