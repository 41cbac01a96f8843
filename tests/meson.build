subdir('simulated_gpu')

criterion = dependency('criterion', required: get_option('tests'))
if criterion.found()
  subdir('unit')
endif
if not get_option('tests').disabled()
  subdir('bench')
  subdir('e2e/driver')
  subdir('fuzz')
endif
