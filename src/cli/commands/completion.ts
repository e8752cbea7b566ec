import { Argument, type Command } from 'commander';

// Each script asks `thyra completion SHELL -- WORDS` for candidates, so it never goes stale. With none, files are offered.
const SCRIPTS: Record<string, string> = {
  bash: `_thyra() {
  COMPREPLY=($(thyra completion bash -- "\${COMP_WORDS[@]:0:COMP_CWORD+1}" 2>/dev/null))
}
complete -o default -F _thyra thyra`,
  zsh: `#compdef thyra
_thyra() {
  local -a found
  found=(\${(f)"$(thyra completion zsh -- "\${(@)words[1,CURRENT]}" 2>/dev/null)"})
  if (( \${#found} )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _thyra ]]; then _thyra; else compdef _thyra thyra; fi`,
  fish: `complete -c thyra -a '(thyra completion fish -- (commandline -opc) (commandline -ct | string collect -a) 2>/dev/null)'`,
  powershell: `Register-ArgumentCompleter -Native -CommandName thyra -ScriptBlock {
  param($word, $ast, $cursor)
  $words = @($ast.CommandElements | Where-Object { $_.Extent.StartOffset -lt $cursor } | ForEach-Object { "$_" })
  if (-not $word) { $words += ' ' }
  thyra completion powershell '--' @words 2>$null
}`,
};

export function define(command: Command, wholeProgram: () => Promise<Command>): void {
  command
    .description('Print a script that completes commands and flags in a shell')
    .addArgument(new Argument('<shell>', 'the shell').choices(Object.keys(SCRIPTS)))
    .argument('[word...]', 'a command line to complete, as the script passes it')
    .action(async (shell: string, words: string[]) => {
      const lines = words.length > 0 ? candidates(await wholeProgram(), words) : [SCRIPTS[shell]];
      for (const line of lines) console.log(line);
    });
}

function candidates(program: Command, words: readonly string[]): string[] {
  const typed = words.at(-1)?.trim() ?? '';
  const command = words
    .slice(1, -1)
    .reduce((parent, word) => parent.commands.find((child) => child.name() === word) ?? parent, program);
  const options = command.createHelp().visibleOptions(command);
  const pending = options.find(({ required, long, short }) => required && [long, short].includes(words.at(-2) ?? ''));
  let all = [...command.commands.map((child) => child.name()), ...(command.registeredArguments[0]?.argChoices ?? [])];
  if (pending) all = pending.argChoices ?? [];
  else if (typed.startsWith('-')) all = options.flatMap(({ long }) => long ?? []);
  return all.filter((candidate) => candidate.startsWith(typed));
}
