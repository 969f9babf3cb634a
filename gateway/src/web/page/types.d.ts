// The API as docs/api.md describes it, and a replay's report. Only `tsc` reads this file.

type Share = number | null;
type Child = Node | string | number | false | null | undefined | Child[];
type DeviceState = "live" | "quiet" | "stale" | "dead";

interface Status {
  deployment: string;
  version: string;
  time_s: number;
  broker: { url: string; connected: boolean; has_accounts: boolean; ceded_tasks: string[] };
  tasks: Task[];
  devices: Device[];
}

interface Device {
  name: string;
  state: DeviceState;
  reason: string;
  silent_s: number | null;
}

interface Accuracy {
  scored: number;
  accuracy: Share;
  majority_accuracy: Share;
  last_label_accuracy: Share;
}

interface Detection {
  events: number;
  detected: Share;
  false_alarm_rate: Share;
}

interface Task extends Accuracy {
  name: string;
  kind: "fusion" | "peers" | "chain";
  method: string;
  classes: string[];
  period_s: number | null;
  horizon_s: number;
  deciders: number;
  decision: Current | null;
  standing: Record<string, number>;
  open_alarms: number;
  labels_learned: number;
  detection?: Detection;
  traffic: { over_s: number; bytes: number; raw_bytes: number };
}

interface Current {
  key: string;
  time_s: number;
  by: string;
  class: string | null;
  confidence: number;
  status: "ok" | "warming-up" | "degraded";
  missing?: string[];
  alarm_open: boolean;
}

interface Glimpse {
  key: string;
  time_s: number;
  class: string | null;
  confidence: Share;
  label: string | null;
  label_assumed?: boolean;
  outcome?: string;
}

interface Moment extends Glimpse {
  by: string;
  until_s?: number;
}

interface Explained extends Glimpse {
  by: string;
  label_key: string;
  has_picture: boolean;
  votes: Voice[];
}

interface Voice {
  name: string;
  missing: boolean;
  class: string | null;
  confidence: Share;
  score: number | null;
  readings: Record<string, number | null>;
}

/** Each kind of task has only its own of the later keys. */
interface Details {
  by: string;
  deciders: { name: string; decision: Current | null }[];
  confusion: { label: string | null; class: string | null; records: number }[];
  moments: Moment[];
  sites: { name: string; device: string; features: string[] }[];
  trouble_sites: { name: string; sources: string[] }[];
  weights: Weights;
  sources: Source[];
  stages: { name: string; items: number; workers: StageWorker[] }[];
  items: number;
  passed: number;
  hits: Hit[];
}

interface Weights {
  time_s: number | null;
  peers: { name: string; toward: number | null; away: number | null }[];
}

interface Source {
  name: string;
  queued: number;
  queue_limit: number;
  rate: number;
  thresholds: (number | string)[];
  taught_by: string;
  on_time: Share;
  utility: number | null;
  items: Record<string, number>;
}

interface StageWorker {
  device: string | null;
  usable: boolean;
  served: number;
  service_ms: number;
  share: number;
}

interface Hit {
  by: string;
  key: string;
  time_s: number;
  text: string | null;
  label: string | null;
  has_picture: boolean;
}

interface Course {
  from: number;
  step: number;
  covered: number[];
  bytes: number[];
  raw_bytes: number[];
  scored: number[];
  right: number[];
  majority_right: number[];
  last_label_right: number[];
  timeline?: (Glimpse | null)[];
  map?: MapRow[];
  /** Set by a report, whose columns are rows and not seconds. */
  inRows?: boolean;
}

interface MapRow {
  sites: string[];
  road: string | null;
  direction: "rising" | "falling" | null;
  position: number | null;
  votes: number[];
  marks: number[];
}

interface Contributions {
  records: number;
  obstacle: string | null;
  with_all: Share;
  with_none: Share;
  sites: { name: string; gain: number; margin: number; alone: number; verdict: "needed" | "redundant" | "useless" }[];
}

interface Label {
  by: string;
  key?: string;
  from?: number;
  to?: number;
  class?: string;
  action?: "correct" | "withdraw";
}

interface Receipt {
  outcome?: string;
  records?: Record<string, number>;
  note?: string;
  error?: string;
}

interface Replayed extends Accuracy, Partial<Detection> {
  deployment: string;
  task: string;
  method: string;
  records: number;
  skipped: number;
  label_delay: number;
  loss: number;
  seed: number;
  bytes: number;
  messages: number;
  raw_bytes?: number;
  share_of_raw: Share;
  utility?: number | null;
  on_time?: Share;
  items?: Record<string, number>;
  stage_share?: Record<string, Share>;
  sources?: Record<string, Pick<Source, "on_time" | "utility" | "items">>;
  each?: (Accuracy & { by: string })[];
}

interface Entrant extends Replayed {
  settings: string[];
  efficient: boolean;
}

interface Story {
  report: Replayed;
  task: Task;
  details: Details;
  history: Course;
  contributions: Contributions | null;
  weights: Record<string, Weights>;
  pictures: Record<string, string>;
}

interface Comparison {
  methods: Entrant[];
  refused: { settings: string[]; cause: string }[];
}
