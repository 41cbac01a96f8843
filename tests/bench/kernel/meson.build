# Machine code for Hopper, and PTX that the driver compiles for any other card from Turing on.
# Without fused multiply-add, every kernel gives the same bits as the host's loop.
kernel_bench_nvcc = [
  nvcc,
  '-std=c++17',
  '-O2',
  '-fmad=false',
  '-gencode=arch=compute_90,code=[sm_90,compute_90]',
  '-gencode=arch=compute_75,code=compute_75',
  '-Xcompiler=-fPIC,-ffp-contract=off,-Wall,-Wextra',
  '-I' + meson.project_source_root(),
]
if get_option('werror')
  kernel_bench_nvcc += '-Werror=all-warnings'
endif

kernel_bench_objects = []
foreach name : ['data', 'workload']
  kernel_bench_objects += custom_target(
    'kernel-bench-' + name,
    input: name + '.cu',
    output: name + '.o',
    depfile: name + '.d',
    command: [kernel_bench_nvcc, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
  )
endforeach

executable(
  'kernel-bench',
  files(
    'main.c',
    'measure.c',
    'options.c',
    'plan.c',
    'report.c',
    'rig.c',
    'variant.c',
    'worker.c',
  ),
  kernel_bench_objects,
  dependencies: [engine, transform, base, cudart, jansson],
  link_args: '-lstdc++',
  build_by_default: false,
)
