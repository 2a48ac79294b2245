// An agent's Markdown. Raw HTML stays text, images are not loaded, and no link has an address
// that the browser could follow: the extension decides what a click opens.
import MarkdownIt from "markdown-it";
import { useMemo } from "preact/hooks";

const PATH = /^\/?(?:[\w.@-]+\/)+[\w@.-]*\.[a-z]\w*(?::\d+)?$|^[\w.-]+\.[a-z]\w*:\d+$/i;

export function isPath(text: string): boolean {
  return text.length < 500 && PATH.test(text);
}

const markdown = new MarkdownIt({ html: false, linkify: true }).disable("image");
const { escapeHtml } = markdown.utils;
markdown.linkify.set({ fuzzyLink: false, fuzzyEmail: false });
markdown.validateLink = (url) => /^https?:\/\//i.test(url) || !/^[^/.]*:(?!\d+$)/.test(url);

function opening(target: string): string {
  const text = escapeHtml(target);
  return `<a role="link" tabindex="0" data-target="${text}" title="${text}">`;
}

markdown.renderer.rules.link_open = (tokens, at) => {
  const address = String(tokens[at]?.attrGet("href") ?? "");
  return opening(/^https?:/i.test(address) ? address : markdown.normalizeLinkText(address));
};

markdown.renderer.rules.code_inline = (tokens, at) => {
  const text = tokens[at]?.content ?? "";
  const code = `<code>${escapeHtml(text)}</code>`;
  return isPath(text) ? `${opening(text)}${code}</a>` : code;
};

export function Markdown({ text }: { text: string }) {
  const html = useMemo(() => ({ __html: markdown.render(text) }), [text]);
  return <div class="markdown" dangerouslySetInnerHTML={html} />;
}
