# Completion for slipway, which is asked what may come next.

function __slipway_offered
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l program (string replace -r '^~' $HOME -- $words[1])
    set -e words[1]
    command -q $program; and $program __complete $words "$typed" 2>/dev/null
end

complete -c slipway -f -a '(__slipway_offered | string match -v :files)'
complete -c slipway -F -n '__slipway_offered | string match -q :files'
