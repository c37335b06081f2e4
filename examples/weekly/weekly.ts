// A team's weekly update: what moved in Linear, as a page in Notion.

const define: Mcprt.Define = (skill) => skill;

// Linear declares no output schemas. These are the members that this file reads.
interface Issue {
  id: string;
  identifier?: string;
  title: string;
  url: string;
  status: string;
  assignee?: string | null;
}

interface IssuePage {
  issues: Issue[];
  hasNextPage: boolean;
  cursor?: string;
}

const day = 24 * 60 * 60 * 1000;

const period = {
  type: "object",
  properties: {
    days: { type: "integer", minimum: 1, maximum: 90, default: 7, description: "How many days the update covers." },
  },
} as const;

export default define({
  description: "Writes a team's weekly update in Notion, from the issues that moved in Linear.",
  version: "1.0.0",
  servers: { linear: ["list_issues"], notion: ["notion-create-pages"] },
  settings: {
    team: { type: "string", description: "The team's name in Linear." },
    parent: { type: "string", default: "", description: "The id of the Notion page that holds the updates. Without it, each is a private page." },
  },
  operations: {
    draft: {
      description: "Return the update as Markdown, and publish nothing.",
      input: period,
      readOnly: true,
      async run({ days = 7 }, { settings }) {
        const { title, since } = describe(settings.team, days);
        return `# ${title}\n\n${format(await issuesSince(settings.team, since))}`;
      },
    },
    publish: {
      description: "Create the update as a page in Notion. A second call on the same day returns the first page.",
      input: period,
      destructive: false,
      async run({ days = 7 }, { settings, state }) {
        const { title, since } = describe(settings.team, days);
        const last = await state.get<{ title: string; page: unknown }>("last");
        if (last?.title === title) return { ...last, created: false };

        const content = format(await issuesSince(settings.team, since));
        const page = await notion["notion-create-pages"]({
          ...(settings.parent && { parent: { page_id: settings.parent } }),
          pages: [{ properties: { title }, content }],
        });
        await state.set("last", { title, page });
        return { title, page, created: true };
      },
    },
  },
});

function describe(team: string, days: number) {
  const now = Date.now();
  const [since, today] = [now - days * day, now].map((time) => new Date(time).toISOString().slice(0, 10));
  return { title: `${team}: ${since} to ${today}`, since };
}

async function issuesSince(team: string, updatedAt: string): Promise<Issue[]> {
  const issues = new Map<string, Issue>(); // an issue that changes meanwhile may be on two pages
  let cursor: string | undefined;
  for (;;) {
    const page: IssuePage = await linear.list_issues({ team, updatedAt, cursor, limit: 250 });
    for (const issue of page.issues) issues.set(issue.id, issue);
    if (!page.hasNextPage) return [...issues.values()];
    if (!page.cursor || page.cursor === cursor) throw new Error("Linear has more issues, but gave no new cursor");
    cursor = page.cursor;
  }
}

function format(issues: Issue[]): string {
  const sections = [...Map.groupBy(issues, (issue) => issue.status)].map(
    ([status, group]) => `## ${plain(status)} (${group.length})\n\n${group.map(line).join("\n")}`,
  );
  return sections.join("\n\n") || "No issue has moved.";
}

function line({ id, identifier = id, url, title, assignee }: Issue): string {
  return `- [${plain(identifier)}](${url}) ${plain(title)}${assignee ? ` (${plain(assignee)})` : ""}`;
}

// plain keeps what people have typed from being read as Markdown.
function plain(text: string): string {
  return text.replace(/\s+/g, " ").replace(/[\\`*_[\]<>~|{}$]/g, "\\$&");
}
