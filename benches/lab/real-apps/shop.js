// A tea shop. This file only names the fields: all markup and behaviour come from react-admin and Material UI.
import restProvider from 'ra-data-simple-rest';
import { createElement } from 'react';
import * as ui from 'react-admin';
import { createRoot } from 'react-dom/client';

const KINDS = ['black', 'green', 'oolong'].map((kind) => ({ id: kind, name: kind }));

function Teas() {
  const search = createElement(ui.SearchInput, { source: 'q', alwaysOn: true });
  const table = createElement(
    ui.Datagrid,
    { rowClick: false },
    createElement(ui.TextField, { source: 'name' }),
    createElement(ui.ChipField, { source: 'kind' }),
    createElement(ui.NumberField, { source: 'price' }),
    createElement(ui.BooleanField, { source: 'organic' }),
    createElement(ui.EditButton, { label: 'Buy' }),
  );
  return createElement(ui.List, { filters: [search] }, table);
}

function Order() {
  const form = createElement(
    ui.SimpleForm,
    {},
    createElement(ui.TextInput, { source: 'name', validate: ui.required() }),
    createElement(ui.SelectInput, { source: 'kind', choices: KINDS }),
    createElement(ui.NumberInput, { source: 'quantity', validate: ui.minValue(1) }),
    createElement(ui.BooleanInput, { source: 'organic' }),
    createElement(ui.RadioButtonGroupInput, { source: 'box', choices: ['tin', 'bag'] }),
  );
  return createElement(ui.Edit, { mutationMode: 'pessimistic' }, form);
}

const teas = createElement(ui.Resource, { name: 'teas', list: Teas, edit: Order });
const shop = createElement(ui.Admin, { dataProvider: restProvider('/api'), disableTelemetry: true }, teas);
createRoot(document.getElementById('root')).render(shop);
