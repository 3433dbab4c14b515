#compdef slipway
# Completion for slipway, which is asked what may come next.

_slipway() {
  local program=${${(Q)words[1]}/#\~/$HOME}
  local -a offered=(${(f)"$($program __complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
  if [[ $offered[1] == :files ]]; then
    compset -P 1 '--*='
    _files
  else
    offered=(${offered//:/\\:})
    offered=(${offered/$'\t'/:})
    _describe slipway offered
  fi
}

# From fpath, this file is the body of the function on its first call.
if [[ $funcstack[1] == _slipway ]]; then _slipway "$@"; else compdef _slipway slipway; fi
