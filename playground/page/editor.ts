import { defaultKeymap, history, historyKeymap } from '@codemirror/commands';
import { yaml } from '@codemirror/lang-yaml';
import { bracketMatching, HighlightStyle, indentService, syntaxHighlighting } from '@codemirror/language';
import { lintGutter, lintKeymap, setDiagnostics } from '@codemirror/lint';
import { Annotation, EditorState } from '@codemirror/state';
import { EditorView, highlightActiveLine, keymap, lineNumbers, placeholder } from '@codemirror/view';
import { tags } from '@lezer/highlight';
import type { Place, Problem } from '../protocol.ts';

// The colours are in editor.css, where they follow the system's scheme.
const HIGHLIGHTS = HighlightStyle.define([
  { tag: tags.propertyName, class: 'yaml-key' },
  { tag: tags.string, class: 'yaml-string' },
  { tag: tags.comment, class: 'yaml-comment' },
  { tag: [tags.punctuation, tags.meta], class: 'yaml-mark' },
]);

/** Tab is not bound, so that it always leaves the editor. */
const KEYS = keymap.of([...defaultKeymap, ...historyKeymap, ...lintKeymap]);

/** A new line starts under the key of the line above, and one level deeper if that key's value is still to come. */
const INDENTATION = indentService.of((context, position) => {
  const above = context.lineAt(position, -1).text;
  const [start = ''] = /^ *(?:- +(?=[^\s'"]+:(?: |$)))*/.exec(above) ?? [];
  return start.length + (/^[^#]*:(?: +[|>][+-]?)? *$/.test(above) ? context.unit : 0);
});

/** Marks a change that the page made, and not the reader. */
const LOADED = Annotation.define<true>();

export class Editor {
  readonly #view: EditorView;

  /** Without `onChange` it is read-only. */
  constructor(parent: HTMLElement, label: string, onChange?: () => void, hint = '') {
    const mode = onChange
      ? [
          history(),
          lintGutter(),
          highlightActiveLine(),
          INDENTATION,
          placeholder(hint),
          EditorView.updateListener.of(({ transactions }) => {
            if (transactions.some((each) => each.docChanged && !each.annotation(LOADED))) onChange();
          }),
        ]
      : [EditorState.readOnly.of(true), EditorView.lineWrapping];
    const named = EditorView.contentAttributes.of({ 'aria-label': label });
    const extensions = [mode, lineNumbers(), yaml(), syntaxHighlighting(HIGHLIGHTS), bracketMatching(), KEYS, named];
    this.#view = new EditorView({ parent, extensions });
  }

  get text(): string {
    return this.#view.state.doc.toString();
  }

  set text(insert: string) {
    const changes = { from: 0, to: this.#view.state.doc.length, insert };
    if (insert !== this.text) this.#view.dispatch({ changes, annotations: LOADED.of(true) });
  }

  mark(problems: readonly Problem[]): void {
    const marks = problems.flatMap(({ place, severity, message, fix, code }) =>
      place
        ? { ...this.#clamp(place), severity, message: fix ? `${message}\nFix: ${fix}` : message, source: code }
        : [],
    );
    this.#view.dispatch(setDiagnostics(this.#view.state, marks));
  }

  reveal(place: Place): void {
    const { from: anchor, to: head } = this.#clamp(place);
    this.#view.dispatch({ selection: { anchor, head }, effects: EditorView.scrollIntoView(anchor, { y: 'center' }) });
    this.#view.focus();
  }

  /** The text may have been edited since the place was found. */
  #clamp({ from, to }: Place): { from: number; to: number } {
    const { length } = this.#view.state.doc;
    return { from: Math.min(from, length), to: Math.min(to, length) };
  }
}
