# Completion of dwell for fish.

function __dwell_is_first
    test (count (commandline -opc)) = 1
end

# Prints the words so far of the program that dwell is to launch. Fails while dwell's own options may go on.
function __dwell_launched
    set -l words (commandline -opc)
    set -l options __dwell_options_of_$words[2]
    set -q $options 2>/dev/null; and argparse --stop-nonopt $$options -- $words[3..] 2>/dev/null; or return 1
    string escape -- $argv; or test "$words[-1]" = --
end

function __dwell_in
    set -l words (commandline -opc)
    test "$words[2]" = $argv[1]
end

function __dwell_takes_options
    __dwell_in $argv[1]; and not contains -- -- (commandline -opc); and not __dwell_launched >/dev/null
end

function __dwell_complete_launched
    set -l words (__dwell_launched); or not string match -q -- '-*' (commandline -ct); or return
    set -a words (commandline -ct)
    complete --do-complete "$words"
end

# Offers the choices after the last comma.
function __dwell_list
    set -l before (string match -r '.*,' -- (commandline -ct | string replace -r '^(--[^=]*=|-\w)' ''))
    printf '%s\n' "$before"$argv
end

function __dwell_cgroups
    set -l token (commandline -ct | string replace -r '^--[^=]*=' '')
    set -l root (string match -q '/*' -- "$token"; or echo /sys/fs/cgroup/)
    set -l folders "$root$token"*/
    set -q folders[1]; and string sub -s (math 1 + (string length "$root")) -- $folders
end

complete -c dwell -f
complete -c dwell -n 'not __dwell_launched >/dev/null' -l help -d 'list the options'
complete -c dwell -n __dwell_is_first -l version -d 'name the release'
complete -c dwell -n __dwell_is_first -a help -d 'List the options of a command'
