# Completion for bash. The commands and options are read from cuwhy's own help.
_cuwhy() {
    local word=${COMP_WORDS[COMP_CWORD]} program=${COMP_WORDS[0]/#\~/$HOME} command=${COMP_WORDS[1]} choices index
    COMPREPLY=()
    for ((index = 1; index < COMP_CWORD; index++)); do
        if [[ ${COMP_WORDS[index]} == -- ]]; then
            # The rest is another program's command line.
            if declare -F _command_offset >/dev/null; then
                _command_offset $((index + 1))
            fi
            return 0
        fi
    done
    if [[ $command == -* ]]; then # compute-sanitizer's form
        command=check
    fi
    if [[ ${COMP_WORDS[COMP_CWORD - 1]} == --tool ]]; then
        choices="memcheck initcheck racecheck synccheck"
    elif ((COMP_CWORD == 1)) && [[ $word != -* ]]; then
        choices="$("$program" --help | sed -n 's/^  \([a-z][a-z]*\) .*/\1/p')"
    elif [[ $word == -* ]]; then
        choices="$("$program" "$command" --help 2>/dev/null | grep '^  -' | grep -o -e '--[a-z][a-z-]*') --help"
        ((COMP_CWORD > 1)) || choices+=" --version"
    else
        return 0
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word" | sort -u)
}
complete -o bashdefault -o default -F _cuwhy cuwhy
