# From the bottom up: each folder may include only those before it.
subdir('base')
subdir('transform')
subdir('engine')
subdir('files')
subdir('net')
subdir('service')
subdir('measure')
subdir('cli')
