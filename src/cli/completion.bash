# Completion of dwell for bash, on top of the bash-completion package.
# shellcheck shell=bash disable=SC2154 # _dwell_describe, at the end, sets `options` and `operands`

# Offers what fits $cur, given a kind of argument and then its choices.
_dwell_offer() {
    local kind=${1%% *} choices=${1#* } before='' root=/sys/fs/cgroup/
    case $kind in
    file) _filedir ;;
    folder) _filedir -d ;;
    cgroup)
        [[ $cur == /* ]] && root=
        mapfile -t COMPREPLY < <(compgen -d -- "$root$cur")
        COMPREPLY=("${COMPREPLY[@]#"$root"}")
        compopt -o filenames -o nospace
        ;;
    word | words | pids)
        [[ $kind == pids ]] && choices=$(cd /proc && compgen -G '[0-9]*')
        [[ $kind != word && $cur == *,* ]] && before=${cur%,*},
        # Bash replaces only what follows a colon or an equals sign.
        mapfile -t COMPREPLY < <(compgen -P "${before##*[:=]}" -W "$choices" -- "${cur#"$before"}")
        ;;
    esac
}

# Sets `wanted` to the kind of value that must follow a word, if any. It may be a long option cut short, or letters.
_dwell_find_value() {
    local name at
    wanted=
    if [[ $1 == --* ]]; then
        for name in "$1" "${!options[@]}"; do
            [[ $name == "$1"* && ${options[$name]+known} ]] && wanted=${options[$name]} && return
        done
    else
        for ((at = 1; at < ${#1}; at++)); do
            name=-${1:at:1}
            [[ ${options[$name]-} ]] || continue
            ((at == ${#1} - 1)) && wanted=${options[$name]}
            return
        done
    fi
}

# Completes the command line that starts at an index of `words`. COMP_WORDS is also split at colons and equals signs.
_dwell_launched() {
    local before offset=0
    printf -v before %s "${words[@]:0:$1}"
    while [[ $before ]] && ((offset < COMP_CWORD)); do
        before=${before:${#COMP_WORDS[offset++]}}
    done
    _command_offset "$offset"
}

_dwell() {
    # shellcheck disable=SC2034 # _init_completion sets prev
    local cur prev words cword operands=text wanted='' ended='' index
    local -A options=()
    _init_completion -n := || return
    if ((cword == 1)); then
        _dwell_describe ''
        [[ $cur == -* ]] || ended=yes
    else
        _dwell_describe "${words[1]}"
    fi

    for ((index = 2; index < cword; index++)); do
        if [[ $wanted ]]; then
            wanted=
        elif [[ $ended || ${words[index]} != -?* ]]; then
            [[ $operands == command ]] && ended=yes && break
        elif [[ ${words[index]} == -- ]]; then
            ended=yes
        else
            _dwell_find_value "${words[index]}"
        fi
    done

    if [[ $wanted ]]; then
        _dwell_offer "$wanted"
    elif [[ ! $ended && $cur == --*=* ]]; then
        _dwell_find_value "${cur%%=*}"
        cur=${cur#*=}
        _dwell_offer "$wanted"
    elif [[ ! $ended && $cur == -* ]]; then
        _dwell_offer "word --help ${!options[*]}"
    elif [[ $operands == command ]]; then
        _dwell_launched "$index"
    else
        _dwell_offer "$operands"
    fi
}

complete -F _dwell dwell

