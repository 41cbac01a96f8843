project(
  'structpipe',
  ['c', 'cpp'],
  version: '0.2.0',
  license: 'Apache-2.0',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'optimization=2', 'debug=true'],
)

cc = meson.get_compiler('c')
fs = import('fs')
is_wheel = get_option('wheel')

# Meson's own CUDA dependency needs version files that some installs lack.
have_cuda = false
foreach candidate : get_option('cuda').disabled() ? [] : ['nvcc', '/usr/local/cuda/bin/nvcc']
  nvcc = find_program(candidate, required: false)
  if not nvcc.found()
    continue
  endif
  cuda_root = fs.parent(fs.parent(
    run_command('realpath', nvcc.full_path(), check: true).stdout().strip()))
  cuda_libdir = cuda_root / 'lib64'
  cuda_headers = declare_dependency(
    compile_args: cuda_root == '/usr' ? [] : ['-isystem', cuda_root / 'include'])
  # Library loading, which the back end is built on, reached the runtime API in CUDA 12.8.
  have_cuda = cc.has_header_symbol('cuda_runtime_api.h', 'cudaLibraryLoadData',
                                   dependencies: cuda_headers)
  if have_cuda
    break
  endif
endforeach
get_option('cuda').require(
  have_cuda, error_message: 'no nvcc of CUDA 12.8 or later is in PATH or in /usr/local/cuda/bin')
if have_cuda
  cudart = declare_dependency(dependencies: [
    cuda_headers,
    cc.find_library('cudart_static', dirs: cuda_libdir),
    cc.find_library('dl'),
    cc.find_library('rt'),
  ])
  # Other GPUs get code that their driver assembles, and keeps, on first use.
  cuda_compiler = generator(
    nvcc,
    output: '@BASENAME@.o',
    depfile: '@BASENAME@.d',
    arguments: [
      '-O2', '-std=c++17', '-gencode=arch=compute_90,code=sm_90',
      '-gencode=arch=compute_75,code=compute_75', '-Xcompiler=-fPIC',
      '-I', meson.project_source_root(), '-I', meson.project_source_root() / 'daemon',
      '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@',
      '-o', '@OUTPUT@',
    ] + (get_option('werror') ? ['-Werror=all-warnings'] : []),
  )
endif

libnats = dependency('libnats', version: '>=3.4', required: get_option('nats'))

settings_dir = get_option('prefix') / get_option('sysconfdir') / 'structpipe'

build_config = configuration_data()
build_config.set_quoted('SERVICE_SETTINGS', settings_dir)
build_config.set_quoted('STRUCTPIPE_VERSION', meson.project_version())
build_config.set10('HAVE_CUDA', have_cuda)
build_config.set10('HAVE_NATS', libnats.found())
build_config.set10('SANITIZED', get_option('b_sanitize') != 'none')
build_config.set10('IS_WHEEL', is_wheel)
build_config.set_quoted('CUDA_LIBDIR', have_cuda ? cuda_libdir : '')
if is_wheel
  build_config.set_quoted('CUDA_LIBDIR', '../nvidia/cu13/lib') # NVIDIA's wheels, from ours.
endif
configure_file(output: 'build_config.h', configuration: build_config)

add_project_arguments(
  '-D_GNU_SOURCE',
  cc.get_supported_arguments(
    '-Wformat=2',
    '-Wimplicit-fallthrough',
    '-Wmissing-prototypes',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wundef',
    '-Wvla',
  ),
  language: 'c',
)

includes = include_directories('.', 'daemon')
threads = dependency('threads')
libm = cc.find_library('m')

# All that is missing is named at once, with Debian's and Ubuntu's names for its packages.
needs = {}
missing = []
foreach name, package : {
  'jansson': 'libjansson-dev',
  'libdw': 'libdw-dev',
  'libelf': 'libelf-dev',
  'libmicrohttpd': 'libmicrohttpd-dev',
  'libpcap': 'libpcap-dev',
  'libsodium': 'libsodium-dev',
  'libsystemd': 'libsystemd-dev',
  'libuv': 'libuv1-dev',
  'libzmq': 'libzmq3-dev',
  'zlib': 'zlib1g-dev',
}
  needs += {name: dependency(name, version: name == 'libzmq' ? '>=4.3' : [], required: false)}
  missing += needs[name].found() ? [] : package
endforeach
foreach name : ['csv', 'magic']
  needs += {name: cc.find_library(name, has_headers: name + '.h', required: false)}
  missing += needs[name].found() ? [] : 'lib@0@-dev'.format(name)
endforeach
cxx = meson.get_compiler('cpp')
if not cxx.has_header('pocketfft_hdronly.h') and not cxx.has_header('gemmi/third_party/pocketfft_hdronly.h')
  missing += 'gemmi-dev'
endif
missing += find_program('pkg-config', 'pkgconf', required: false).found() ? [] : 'pkg-config'
chart_js = get_option('chart_js')
missing += fs.is_file(chart_js) ? [] : 'libjs-chart.js'
# For the examples' sample data.
python = import('python').find_installation(modules: ['numpy'], required: false)
missing += python.found() ? [] : 'python3-numpy'
if missing.length() > 0
  error('structpipe needs more to build. On Debian or Ubuntu: sudo apt-get install', ' '.join(missing))
endif
package_dir = python.get_install_dir(pure: false) / 'structpipe'
libuv = needs['libuv']
libzmq = needs['libzmq']
jansson = needs['jansson']

subdir('kernels')
subdir('proto')
subdir('daemon')
structpipe = executable(
  'structpipe',
  'daemon/main.c',
  cli_sources,
  dependencies: cli_deps,
  install: true,
  install_dir: is_wheel ? package_dir : get_option('bindir'),
)

if is_wheel
  subdir('packaging/wheel')
else
  subdir('systemd')
  subdir('packaging')
  subdir('examples')
  subdir('tests')
endif

summary({'CUDA back end': have_cuda, 'NATS': libnats.found()}, bool_yn: true)
