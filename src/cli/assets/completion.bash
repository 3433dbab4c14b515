# shellcheck shell=bash
# Completion for slipway, which is asked what may come next.

_slipway() {
  # Bash also cuts words at ':' and '=', so the pieces with no space between them are joined again.
  local rest=${COMP_LINE:0:COMP_POINT} words=() piece word
  for piece in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
    if [[ ${#words[@]} == 0 || $rest == [[:space:]]* ]]; then words+=(""); fi
    rest=${rest#"${rest%%[![:space:]]*}"}
    words[-1]+=${rest:0:${#piece}}
    rest=${rest:${#piece}}
  done
  local kept=${words[-1]%"$2"}
  COMPREPLY=()
  while IFS=$'\t' read -r word _; do
    if [[ $word == :files ]]; then compopt -o default; else COMPREPLY+=("${word#"$kept"}"); fi
  done < <("${1/#\~/$HOME}" __complete "${words[@]:1}" 2>/dev/null)
}

complete -F _slipway slipway
