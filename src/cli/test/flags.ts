export interface TestFlags {
  fileName: string;
  gitBranch?: string;
  testCaseSelector?: string;
  outputFormat?: 'json' | 'yaml' | 'markdown' | 'junit';
  registry?: boolean;
  failOnly?: boolean;
  removeColor?: boolean;
  detailedResults?: boolean;
  strict?: boolean;
  coverage?: boolean;
  coverageThreshold?: number;
  lcov?: string;
  watch?: boolean;
}

export interface CreateTestFlags {
  policy: string[];
  resource?: string[];
  exception?: string[];
  targetResource?: string[];
  values?: string;
  userinfo?: string;
  name?: string;
  output?: string;
  force?: boolean;
  pass?: string[];
  fail?: string[];
  skip?: string[];
}
