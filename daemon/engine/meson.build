engine_sources = files('batch.c', 'cpu/cpu.c', 'engine.c', 'params_slot.c', 'pool.c',
  'runner.c', 'verifier.c', 'version.c')
engine_deps = [base, proto, transform]
cuda_host_sources = files('cuda/cuda.c', 'cuda/cuda_batch.c', 'cuda/cuda_buffer.c',
  'cuda/cuda_gpu.c')
if have_cuda
  engine_sources += cuda_host_sources + files('cuda/cuda_kernel.c')
  engine_deps += cudart
else
  engine_sources += files('cuda/cuda_absent.c')
endif

engine = declare_dependency(
  link_with: static_library('engine', engine_sources, dependencies: engine_deps),
  dependencies: engine_deps,
)
