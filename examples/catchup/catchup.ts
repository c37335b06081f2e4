// What has changed in a GitHub repository since you last looked. The server github is GitHub's REST API.

const define: Mcprt.Define = (skill) => skill;

// These are the members that this file reads of GET /repos/{owner}/{repo}/issues, which lists pull requests too.
interface Issue {
  number: number;
  title: string;
  state: "open" | "closed";
  html_url: string;
  updated_at: string;
  pull_request?: { merged_at?: string | null };
}

// A Mark is where the last look ended. Times are in whole seconds, so it names the issues of its own second.
interface Mark {
  time: string;
  seen: number[];
}

const repo = { type: "string", pattern: "^[\\w-]+/[\\w.-]+$", description: "The repository, as OWNER/NAME." } as const;

export default define({
  description: "Lists the issues and pull requests of a GitHub repository that have changed since you last looked.",
  version: "1.0.0",
  servers: { github: ["get"] },
  settings: {
    first_days: { type: "integer", minimum: 1, default: 7, description: "How many days the first look at a repository covers." },
  },
  operations: {
    changes: {
      description: "List the issues and pull requests that have changed since the last call, newest first.",
      input: {
        type: "object",
        properties: { repo, peek: { type: "boolean", description: "Do not count them as seen." } },
        required: ["repo"],
      },
      readOnly: true,
      async run({ repo, peek }, { settings, state }) {
        const key = repo.toLowerCase();
        const mark = (await state.get<Mark>(key)) ?? { time: daysAgo(settings.first_days), seen: [] };
        const issues = await issuesSince(repo, mark.time);
        const changed = issues.filter((issue) => issue.updated_at !== mark.time || !mark.seen.includes(issue.number));
        if (changed.length > 0 && !peek) {
          // Only now, so that a page which fails loses nothing.
          const time = issues[0].updated_at;
          await state.set(key, { time, seen: issues.filter((issue) => issue.updated_at === time).map((issue) => issue.number) });
        }
        return { since: mark.time, changes: changed.map(summarize) };
      },
    },
    forget: {
      description: "Forget what has been seen of a repository.",
      input: { type: "object", properties: { repo }, required: ["repo"] },
      destructive: false,
      async run({ repo }, { state }) {
        await state.delete(repo.toLowerCase());
        return `Forgot ${repo}.`;
      },
    },
  },
});

// issuesSince lists the newest first. An issue that changes meanwhile then moves ahead of the mark,
// where the next call finds it, and can only make another issue appear twice.
async function issuesSince(repo: string, since: string): Promise<Issue[]> {
  const issues = new Map<number, Issue>();
  const headers = { Accept: "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28" };
  const query = { state: "all", sort: "updated", direction: "desc", since, per_page: 100 };
  let page = await github.get({ path: `/repos/${repo}/issues`, query, headers });
  for (;;) {
    for (const issue of page.body as Issue[]) issues.set(issue.number, issue);
    if (!page.next) return [...issues.values()];
    page = await github.get({ path: page.next, headers }); // next is from the Link header
  }
}

function daysAgo(days: number): string {
  return new Date(Date.now() - days * 24 * 60 * 60 * 1000).toISOString().replace(/\.\d+/, "");
}

function summarize({ number, title, state, pull_request, updated_at, html_url }: Issue) {
  const kind = pull_request ? "pull request" : "issue";
  return { number, kind, state: pull_request?.merged_at ? "merged" : state, title, updated_at, url: html_url };
}
