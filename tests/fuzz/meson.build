# These link only with clang; `./dev fuzz` builds them. Each has its seeds in seeds/NAME.
fuzzers = []
foreach name, uses : {
  'control': [service],
  'frames': [proto],
  'npy_header': [],
  'settings': [],
  'tracker': [proto],
}
  fuzzers += executable(
    name,
    name + '.c',
    'fuzz.c',
    dependencies: [base, uses],
    link_args: '-fsanitize=fuzzer',
    build_by_default: false,
  )
endforeach
alias_target('fuzzers', fuzzers)
