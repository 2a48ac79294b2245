import type { ComponentChildren } from "preact";

export function Icon({ name, color }: { name: string; color?: string }) {
  const spin = name === "loading" ? " codicon-modifier-spin" : "";
  const style = color ? { color: themeColor(color) } : undefined;
  return <i class={`codicon codicon-${name}${spin}`} style={style} aria-hidden="true" />;
}

function themeColor(name: string): string {
  return `var(--vscode-${name.replace(".", "-")})`;
}

export function IconButton(props: { icon: string; title: string; onClick: () => void }) {
  const { icon, title, onClick } = props;
  return (
    <button type="button" class="quiet" title={title} aria-label={title} onClick={onClick}>
      <Icon name={icon} />
    </button>
  );
}

export function Empty(props: { icon: string; title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <Icon name={props.icon} />
      <h2>{props.title}</h2>
      {props.children}
    </div>
  );
}
