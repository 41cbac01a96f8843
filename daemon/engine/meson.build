# Under C++17 pocketfft gives aligned_alloc sizes that the sanitizers refuse. Without contraction
# its vector and scalar paths round alike. Instrumenting it would take minutes.
fft = declare_dependency(link_with: static_library('fft', 'cpu/fft.cc',
  include_directories: includes,
  cpp_args: ['-ffp-contract=off', '-fno-sanitize=all', '-g1'],
  override_options: ['cpp_std=c++14'],
))

engine_sources = files('cpu/bounds.c', 'cpu/rehearsal.c', 'cpu/merge_trial.c', 'cpu/trial_calls.c',
  'cpu/chain.c', 'cpu/cpu.c', 'cpu/cpu_keeping.c', 'cpu/cpu_pass.c',
  'cpu/cpu_placing.c', 'cpu/cpu_worker.c', 'engine.c', 'job.c',
  'lookout.c', 'order.c', 'orders.c', 'params_slot.c', 'pass.c', 'pool.c', 'runner.c',
  'state/bins.c', 'state/entries.c', 'state/image.c', 'state/shards.c', 'state/sliding.c',
  'state/store.c', 'state/windows.c', 'turn.c', 'verifier.c', 'version.c')
engine_deps = [base, fft, proto, transform]
cuda_host_sources = files('cuda/cuda.c', 'cuda/cuda_batch.c', 'cuda/cuda_buffer.c',
  'cuda/cuda_gpu.c', 'cuda/cuda_keeping.c', 'cuda/cuda_launch.c', 'cuda/cuda_pass.c',
  'cuda/cuda_loans.c', 'cuda/cuda_store.c', 'cuda/cuda_transfer.c')
if have_cuda
  engine_sources += cuda_host_sources + files('cuda/cuda_fft.c', 'cuda/cuda_kernel.c')
  engine_sources += cuda_compiler.process('cuda/cuda_moves.cu', 'cuda/cuda_table.cu')
  engine_deps += cudart
else
  engine_sources += files('cuda/cuda_absent.c')
endif

engine = declare_dependency(
  link_with: static_library('engine', engine_sources, dependencies: engine_deps),
  dependencies: engine_deps,
)
