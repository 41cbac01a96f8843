subdir('transform')
subdir('proto')
