subdir('transform')
